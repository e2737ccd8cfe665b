from click.testing import CliRunner

from normlang.cli import main


def fmt(*args, **options):
    return CliRunner().invoke(main, ["fmt", *map(str, args)], **options)


def test_check_changes_nothing_and_formatting_keeps_links_modes_and_line_endings(tmp_path):
    path, link = tmp_path / "a.norm", tmp_path / "link"
    path.write_bytes(b"let a=1m\r\n")
    path.chmod(0o600)
    link.symlink_to(path)
    assert (fmt("--check", tmp_path).exit_code, path.read_bytes()) == (1, b"let a=1m\r\n")
    assert (fmt(link).exit_code, path.read_bytes()) == (0, b"let a = 1 m\r\n")
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert fmt("--check", tmp_path).exit_code == 0


def test_standard_input_goes_to_standard_output():
    assert fmt("-", input="let a=1m").stdout == "let a = 1 m\n"


def test_a_file_with_a_syntax_error_is_left_alone(tmp_path):
    (tmp_path / "a.norm").write_text("let a=(")
    (tmp_path / "b.norm").write_text("let b=1")
    assert fmt(tmp_path).exit_code == 2
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == ["let a=(", "let b = 1\n"]
