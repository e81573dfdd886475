"""`python -m grammarevo` is the `grammarevo` command."""

from grammarevo.cli import main

if __name__ == "__main__":
    main(prog_name="grammarevo")
