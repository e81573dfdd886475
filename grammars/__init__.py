"""The bundled problems: each is a grammar file and a problem module, as a user writes them."""
