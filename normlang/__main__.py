"""`python -m normlang`, for launchers such as `accelerate launch -m normlang`."""

from normlang.cli import main

if __name__ == "__main__":
    main(prog_name="normlang")
