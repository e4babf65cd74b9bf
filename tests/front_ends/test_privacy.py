"""A trace gives away no secret of its command, and a replaced file is no easier to read."""

import json
import os
import shutil
import stat
import struct
import sys
from pathlib import Path

import pytest
from building import TESTS, compute
from running import cli, command, execute

import gpusonde
from gpusonde.cli.files import new_file
from gpusonde.trace.masking import masked_command, program_name
from gpusonde.trace.reader import TraceReader

pytestmark = pytest.mark.newer_vulkan

SECRET = "hunter2"
WITH_SECRETS = ["env", f"API_KEY={SECRET}", "true", f"--token={SECRET}", "--max-tokens", "8"]
MASKED = ["env", "API_KEY=***", "true", "--token=***", "--max-tokens", "8"]


@pytest.mark.parametrize(
    "words",
    [
        ["env", "API_KEY={}", "HF_TOKEN={}", "PGPASSWORD={}", "DB_PASS={}", "MYSQL_PWD={}", "app"],
        ["env", "AWS_SECRET_ACCESS_KEY={}", "API_KEY_2={}", "HF_TOKEN_PROD={}", "STRIPE_KEY={}"],
        ["app", "--token={}", "--token", "{}", "--api-key", "{}", "-password", "{}", "-v"],
        ["app", "--apiKey={}", "--client_secret", "{}", "--key", "{}", "+db.password={}"],
        ["docker", "run", "-e", "GITHUB_TOKEN={}", "--env=NPM_AUTH={}", "-DAPI_KEY={}"],
        ["sh", "-c", "API_KEY={} ./app --token {} -n 8; export HF_TOKEN={} && ./b --key={}|cat"],
        ["bash", "-lc", "cd x\nPASSWORD={} ./app"],
        ["ssh", "host", "./app --password {} -n 8"],
        ["app", "postgres://me:{}@db:5432/x", "--url=https://me:{}@host", "redis://:{}@host"],
        ["git", "clone", "https://{}@github.com/a/b"],
        ["app", "https://host/m?a=1&access_token={}&b=2", "https://host/?key={}"],
        ["curl", "-H", "Authorization: {}", "--header=X-Api-Key: {}", "-HAuthorization:{}"],
        ["curl", "-u", "me:{}", "-H", "Cookie: {}"],
        ["app", "--config", '{"model": "m", "api_key": "{}", "max_tokens": 8}'],
        ["python", "-c", "login(token='{}'); os.environ['HF_TOKEN'] = '{}'"],
        ["app", "Server=db;Password={};Port=1", "--set", "a=1,secret={},b=2"],
        ["env", "DBPASS={}", "GHTOKEN={}", "OPENAIKEY={}", "TOKEN_PROD={}", "DB_PASS_PROD={}"],
        ["env", "AUTH_HEADER={}", "ANTHROPIC_KEY_OLD={}", "SECRET_URL={}", "SLACK_WEBHOOK_URL={}"],
        ["app", "--pass={}", "--pass", "{}", "--user=me:{}", "-ume:{}"],
        ["app", "--set", "api_key", "{}", "in", "--set", "db.password", "{}", "out"],
        ["aws", "configure", "set", "aws_secret_access_key", "{}"],
        ["app", "--cfg", "{api_key: {}}", "--cfg={n: 8, db: {password: {}, port: 1}}"],
        ["app", "--args=--token {} -n 8", "--args=--token={}", "--args=--token", "{}"],
        ["sh", "-c", "app --cfg '{api_key: {}}' '--args=--token {}' --set api_key {} -n 8"],
    ],
)
def test_only_the_secret_is_masked(words):
    given, masked = ([word.replace("{}", text) for word in words] for text in (SECRET, "***"))
    assert masked_command(given) == masked
    assert masked_command(masked) == masked


@pytest.mark.parametrize(
    "words",
    [
        ["env", "API_KEY=a hunter2", "app"],
        ["app", "--token", "-Xhunter2"],
        ["app", "--cfg", "n: 8\napi_key: hunter2", "{token=hunter2}"],
        ["app", "--password", "it's hunter2"],
        ["app", "https://me:p@ss/hunter2@host/x"],
        ["app", "https://me:hunter2@x@host/x"],
        ["app", "https://me@example.com:hunter2@host/x"],
        ["curl", "-H", "Authorization: Bearer hunter2"],
        ["sh", "-c", "API_KEY='a hunter2' app"],
        ["sh", "-c", "env 'API_KEY=a hunter2' app --token \"b hunter2\""],
        ["sh", "-c", "API_KEY=a\\ hunter2 app --token \\\n  hunter2"],
        ["sh", "-c", "curl -H 'Authorization: Basic hunter2' 'https://me:hunter2@host'"],
        ["sh", "-c", 'ssh host "bash -c \'app --token \\"a hunter2\\"\'"'],
        ["sh", "-c", "x=$(app --token hunter2); echo don't"],
        ["sbatch", "--wrap=app --token hunter2"],
        ["sbatch", "--export=ALL,HF_TOKEN=hunter2"],
    ],
)
def test_quotes_and_odd_characters_hide_no_secret_from_it(words):
    masked = masked_command(words)
    assert SECRET not in str(masked)
    assert masked_command(masked) == masked


@pytest.mark.parametrize(
    "words",
    [
        ["app", "--max-tokens", "8", "--tokenizer", "x", "--tokens=5", "--token-count", "3"],
        ["app", "--eos-token", "</s>", "--pad_token=0", "--sort-key", "time", "--keyframes", "9"],
        ["app", "--token-file", "t.txt", "--password-stdin", "x", "--no-password", "model.gguf"],
        ["app", "--token", "--verbose", "--auth", "-v", "--author", "me", "--monkey", "1"],
        ["env", "PWD=/work", "TOKENIZERS_PARALLELISM=0", "SSH_AUTH_SOCK=/s", "RENDER_PASS=2"],
        ["ffmpeg", "-pass", "2", "-vf", "colorkey=green,scale=w=2", "-force_key_frames", "1"],
        ["app", "http://host:8080/a@b", "ssh://git@host/x", "auth:8080", "https://h/@me?q=1"],
        ["docker", "run", "-u", "1000:1000", "--user=1:1", "-e", "HF_TOKEN", "image"],
        ["env", "-u", "API_KEY", "app", "--cert", "key.pem", "in", "--set", "max_tokens", "8"],
        ["env", "MONKEY=1", "OLDPWD=/a", "TOKEN_URL=https://host/t", "app", "--bypass", "x"],
        ["app", "--pass", "2", "--pass=2", "--render-pass", "main", "--renderpass", "main"],
        ["app", "--cfg", "{max_tokens: 8, pass: 2}", "--pass-pipeline=cse", "--key-dim", "64"],
        ["sh", "-c", "N=1  ./app -p \"it's a token of 'thanks'\" \\\n --max-tokens 8 > out"],
    ],
)
def test_innocent_words_stay(words):
    assert masked_command(words) == words


def test_a_password_may_look_like_an_option():
    assert masked_command(["app", "--password", "-hunter"]) == ["app", "--password", "***"]


@pytest.mark.parametrize(
    ("program", "said"),
    [
        ([f"API_KEY={SECRET}", "./app"], "cannot run API_KEY=***: to set a variable, put env"),
        ([f"./app --token {SECRET}"], "cannot run ./app --token ***: not found"),
    ],
)
def test_a_command_that_cannot_run_is_masked(program, said):
    result = cli("run", "--", *program)
    assert result.is_refusal(said, status=127)
    assert SECRET not in result.stderr


def test_a_script_keeps_what_follows_a_quoted_secret():
    script = "curl -H 'Authorization: Bearer x' host && ./app -n 8"
    assert masked_command(["sh", "-c", script])[2] == script.replace("Bearer x", "***")


def files_of(folder):
    return [path for path in Path(folder).rglob("*") if path.is_file()]


def saved_command(folder):
    return json.loads(Path(folder, "manifest.json").read_text())["command"]


def require_masked_views(folder):
    assert cli("report", folder, "-o", "page.html").status == 0
    assert cli("export", folder, "-o", "run.pftrace").status == 0
    notebook = str(gpusonde.open(folder)._repr_mimebundle_())
    for text in (Path("page.html").read_text(), notebook):
        assert "API_KEY=***" in text
        assert SECRET not in text
    assert SECRET.encode() not in Path("run.pftrace").read_bytes()


def test_the_program_gets_the_secret_and_the_trace_does_not():
    program = ["env", f"API_KEY={SECRET}", "sh", "-c", 'printenv API_KEY; "$0" >&2']
    program += command("memory")
    assert cli("run", "-o", "t", "--", *program).lines == [SECRET]
    assert files_of("t")
    assert not any(SECRET.encode() in path.read_bytes() for path in files_of("t"))
    assert not TraceReader(Path("t")).manifest.is_command_whole
    require_masked_views("t")


@pytest.mark.filterwarnings("ignore:gpusonde")
def test_the_api_and_a_capture_mask_too():
    gpusonde.run(WITH_SECRETS, "t")
    assert saved_command("t") == MASKED
    script = "import gpusonde\nwith gpusonde.capture('c'): pass"
    assert execute(sys.executable, "-c", script, "--token", SECRET).status == 0
    assert saved_command("c") == ["-c", "--token", "***"]


@pytest.mark.filterwarnings("ignore:gpusonde")
def test_an_old_trace_is_masked_when_it_is_shown():
    shutil.copytree(TESTS / "traces" / "version-1" / "trace", "t")
    manifest = Path("t/manifest.json")
    assert TraceReader(Path("t")).manifest.is_command_whole
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"command": WITH_SECRETS}))
    assert not TraceReader(Path("t")).manifest.is_command_whole
    require_masked_views("t")


def test_a_trace_for_sharing_has_only_the_programs_name():
    cli("run", "--no-shaders", "-o", "t", "--", "env", "A=1", "/bin/true", "customer.gguf")
    assert saved_command("t") == ["true"]
    assert not TraceReader(Path("t")).manifest.is_command_whole


@pytest.mark.parametrize(
    "words",
    [
        ["-u", "API_KEY", "./app", "x"],
        ["-i", "A=1", "./app"],
        ["-iu", "X", "-uY", "--unset=Z", "--chdir", "/customer", "--", "./app"],
        ["-", "/usr/bin/env", "-C", "customer", "app"],
        ["-S", "A='a b' ./app x"],
        ["--split-string=-i ./app x"],
    ],
)
def test_the_programs_name_is_found_behind_the_options_of_env(words):
    assert program_name(["env", *words]) == "app"
    assert program_name(["env", "-u", "app"]) == "env"


@pytest.fixture
def wide_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize(
    "words",
    [
        ["messages", "--force", "-o"],
        ["memory", "--force", "-o"],
        ["log", "--force", "-o"],
        ["kernels", "--force", "-o"],
        ["report", "--force", "-o"],
        ["export", "--force", "-o"],
    ],
)
def test_force_keeps_a_files_mode(words, wide_umask):
    Path("out").touch(0o600)
    result = cli(words[0], TESTS / "traces" / "version-1-all-tables" / "trace", *words[1:], "out")
    assert Path("out").stat().st_size, result.stderr
    assert mode_of("out") == 0o600


@pytest.mark.parametrize("mode", [0o600, 0o400, 0o640, 0o664])
def test_the_draft_has_the_mode_before_any_data(mode, wide_umask):
    Path("out").touch()
    Path("out").chmod(mode)
    with new_file(Path("out"), force=True) as stream:
        assert stat.S_IMODE(os.fstat(stream.fileno()).st_mode) == mode
    assert mode_of("out") == mode


def test_a_new_file_has_the_default_mode(wide_umask):
    with new_file(Path("out"), force=True):
        pass
    assert mode_of("out") == 0o644


def test_an_acl_is_kept_so_that_its_mask_does_not_become_the_groups():
    # The owner, one other user, the group, the mask and the rest, as Linux stores them.
    entries = [(1, 6, -1), (2, 4, 12345), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
    Path("out").touch()
    try:
        os.setxattr("out", "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("the file system has no ACLs")
    with new_file(Path("out"), force=True):
        pass
    assert os.getxattr("out", "system.posix_acl_access") == acl


def test_force_keeps_a_traces_modes_and_new_files_get_the_strictest(wide_umask):
    cli("run", "-o", "t", "--", "true")
    for path in files_of("t"):
        path.chmod(0o640)
    Path("t/messages.arrows").chmod(0o600)
    Path("t").chmod(0o750)
    program = command("compute", shader=compute("data[0] = 1;"))
    assert cli("run", "--force", "-o", "t", "--", *program).status == 0
    modes = {path.name: mode_of(path) for path in files_of("t")}
    (module,) = Path("t/shaders").iterdir()
    assert (modes.pop("messages.arrows"), modes.pop(module.name)) == (0o600, 0o600)
    assert (set(modes.values()), mode_of("t")) == ({0o640}, 0o750)


@pytest.mark.parametrize(
    ("options", "words"), [([], [f"--token={SECRET}"]), (["--no-shaders"], [])]
)
def test_diff_does_not_offer_a_command_that_lacks_a_part(options, words):
    for name in "12":
        program = command("compute", shader=compute(f"data[0] = {name};"))
        cli("run", "--digest", *options, "-o", name, "--", *program, *words)
    offered = [line for line in cli("diff", "1", "2").lines if "gpusonde run" in line]
    assert [line.partition(" -- ")[2] for line in offered] == [
        f"<the command of {n}>" for n in "12"
    ]
    assert execute("sh", "-n", "-c", offered[0]).status
