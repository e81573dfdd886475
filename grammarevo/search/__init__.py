"""Problems, the search loop, results and saved runs."""
