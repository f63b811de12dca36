from pathlib import Path

from stand_ins.chat_server import chat_server

OUTLINE = "double(n): Twice n.\n2 -> 4\n"


def test_it_prints_a_module_and_keeps_the_samples(cli):
    Path("double.ss").write_text(OUTLINE)
    with chat_server(lambda body: "return 2 * n") as server:
        command = "parsel", "double.ss", "--model", "doubler", "--base-url", server.url
        done = cli(*command)
        assert done.stdout == "# Twice n.\ndef double(n):\n    return 2 * n\n\n\nassert double(2) == 4\n"
        assert "double: 1 of 1 constraints pass" in done.stderr
        assert len({body["seed"] for body in server.bodies}) == 8
        cli(*command, "--out", "double.py")
        assert (Path("double.py").read_text(), len(server.bodies)) == (done.stdout, 8)


def test_a_failure_shows_the_closest_attempt_and_writes_nothing(cli):
    Path("double.ss").write_text(OUTLINE)
    with chat_server(lambda body: "raise ValueError('\\x1b[2J')\nreturn n") as server:
        options = "--model", "raiser", "--base-url", server.url, "--max-samples", 8
        done = cli("parsel", "double.ss", *options, "--out", "double.py", status=1)
    assert "constraint of double on line 2" in done.stderr
    assert "def double(n):" in done.stderr
    assert "\x1b" not in done.stderr
    assert not Path("double.py").exists()


def test_the_outline_is_never_overwritten(cli):
    Path("double.ss").write_text(OUTLINE)
    assert "overwrite" in cli("parsel", "double.ss", "--model", "any", "--out", "./double.ss", status=1).stderr
