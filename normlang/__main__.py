"""`python -m normlang` is the `normlang` program."""

from normlang.cli import main

if __name__ == "__main__":
    main(prog_name="normlang")
