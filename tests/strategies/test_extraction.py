import pytest
from hypothesis import given
from hypothesis import strategies as st

from intercode_hf.strategies.extraction import extract_action

SCRIPT = "cat <<'END' > /Notes\n  Two  spaces\n\nEND"
FUNCTION = "def f(a):\n    return a"


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("```bash\nls -R /Data\n```", "ls -R /Data"),
        (f"```sh\n{SCRIPT}\n```", SCRIPT),
        ("Try this:\n```\nls\n```\nIt lists files, unlike ```pwd```.", "ls"),
        ("Use this: ```bash\nls\n```", "ls"),
        ("<think>Maybe\n```\npwd\n```\n</think>\n```bash\nls\n```", "ls"),
        ("maybe ```pwd``` </think> ```ls```", "ls"),
        ("Here:\n```bash\nls -l", "ls -l"),
        (f"{FUNCTION}\n```", FUNCTION),
        (f"{FUNCTION}\n```\nThat is all.\n```\nf(1)\n```", FUNCTION),
        ("ls -l\n```", "ls -l"),
        (f"{FUNCTION}<|endoftext|>def g(): pass", FUNCTION),
        ("```sql\nSELECT 1\n```<|im_end|>", "SELECT 1"),
        ("ls</s>", "ls"),
        ("$ ls", "ls"),
        ("```console\n$ cd /a\n$ ls\nx y\n```", "cd /a\nls"),
        (">>> def f(a):\n...     return a", FUNCTION),
        ("`ls`", "ls"),
        ("You can use `ls -a` for that.", "ls -a"),
        ("```bash ls -l```", "ls -l"),
        ("```ls```", "ls"),
        ("```bash\nls```\nDone.", "ls"),
        ("```BASH\r\nls\r\n```", "ls"),
        ("~~~\nls\n~~~", "ls"),
        ("1. Define it:\n   ```python\n   def f(a):\n       return a\n   ```", FUNCTION),
        ("````bash\ncat <<END\n```\nEND\n````", "cat <<END\n```\nEND"),
        ("Action: ls", "ls"),
        ("```\n$ for n in 1 2; do\n echo $n\ndone\n```", "for n in 1 2; do\n echo $n\ndone"),
        ("<think>I'll see</think>It's\n```\ngrep '</think>' log\n```", "grep '</think>' log"),
        ('```\nprint("<|end|>")\n```<|end|>', 'print("<|end|>")'),
        ("echo `date` `pwd`", "echo `date` `pwd`"),
        ("Select `name` from t", "Select `name` from t"),
        ("WITH a AS (SELECT ';') SELECT * FROM a", "WITH a AS (SELECT ';') SELECT * FROM a"),
        ("echo '<s>a</s>' > page", "echo '<s>a</s>' > page"),
    ],
)
def test_the_action_in_a_reply(reply, action):
    assert extract_action(reply) == action


@pytest.mark.parametrize(
    "reply", [None, "", " \n", "```\n```", "```bash", "<think>```\nls\n```", "<think>a</think>", "<|endoftext|>"]
)
def test_a_reply_with_no_action(reply):
    assert extract_action(reply) is None


pieces = st.lists(
    st.sampled_from(["```", "`", "~~~", "\n", " ", "$ ", "bash", "def f", "<think>", "</think>", "A", ":"])
)


@given(pieces.map("".join) | st.text())
def test_any_reply_gives_an_action_or_none(reply):
    action = extract_action(reply)
    assert action is None or (action and action == action.strip())


@given(
    st.from_regex(r"[a-zA-Z][a-zA-Z0-9 '\"$|;*{}\n-]*[a-z]", fullmatch=True), st.sampled_from(["", "Sure.\n", "Run: "])
)
def test_fenced_code_comes_out_as_it_went_in(code, prose):
    lines = [line if line.strip() else "" for line in code.split("\n")]
    assert extract_action(f"{prose}```bash\n{code}\n```\n{prose}") == "\n".join(lines)
