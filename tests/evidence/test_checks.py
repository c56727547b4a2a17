import pytest

from tenon.evidence.reports import read_report
from tenon.evidence.runners import recognise, words_of


def kind(command, folder="/p"):
    return recognise(words_of(command), folder)


TESTS = """
A=1 timeout 60 .venv/bin/pytest -q $(cat list) > out.txt
uv run --frozen python3.12 -m pytest
python3 -mpytest
coverage run -m unittest discover -s tests
python3.11 manage.py test
python3.11 tests/test_a.py
npm test -- --watchAll=false
npm --prefix web test
pnpm run test:unit
npx --yes vitest run
node --test
go test -race ./...
cargo +nightly test
./mvnw -q clean verify
./gradlew :app:test
make -C lib test
yarn jest
pnpm vitest run
python tests/runtests.py admin
bin/test
./test.sh
bazel test //...
sbt test
dart test
"""
LINTERS = "ruff check .\nblack --check .\npython -m mypy\nnpx tsc --noEmit\nnpm run lint\ngo vet ./...\ncargo clippy"
OTHERS = """
pytest --collect-only
pytest --version
pip install pytest
grep pytest Makefile
ruff check --fix
black .
cargo test --no-run
mvn package -DskipTests
make -n test
make install
npm install test
python app.py
"""


@pytest.mark.parametrize(("commands", "tests"), [(TESTS, True), (LINTERS, False), (OTHERS, None)], ids=[1, 2, 3])
def test_the_usual_runners_are_recognised(commands, tests):
    lines = commands.strip().splitlines()
    assert [line for line in lines if (kind(line) and kind(line).tests) is not tests] == []


@pytest.mark.parametrize(
    ("later", "earlier", "covered"),
    [
        ("pytest -v --tb short", "python -m pytest -xq", True),
        ("pytest", "pytest tests/test_a.py -k slow", True),
        ("pytest ./tests/", "pytest tests/test_a.py::test_b -k x", True),
        ("pytest tests/test_a.py", "pytest", False),
        ("pytest -k a", "pytest -k b", False),
        ("pytest --deselect a", "pytest", False),
        ("pytest test", "pytest tests", False),
        ("go test ./...", "go test ./pkg -run X", True),
        ("go test", "go test ./pkg", False),
        ("make test", "make check", False),
        ("mypy", "pytest", False),
    ],
)
def test_a_later_pass_answers_only_for_what_it_ran(later, earlier, covered):
    assert kind(later).covers(kind(earlier)) is covered


def test_a_pass_in_another_folder_answers_for_nothing():
    assert not kind("npm test", "/p").covers(kind("npm test", "/p/web"))


@pytest.mark.parametrize(
    ("output", "ran"),
    [
        ("Ran 2 tests in 0.001s\n\nOK (skipped=1)", True),
        ("Ran 2 tests in 0.001s\n\nOK (skipped=2)", False),
        ("Ran 0 tests in 0.000s\n\nOK", False),
        ("=== 1 passed, 2 skipped in 0.01s ===", True),
        ("=== 2 skipped, 1 warning in 0.01s ===", False),
        ("?   \tm/a\t[no test files]\nok  \tm/b\t0.002s", True),
        ("?   \tm/a\t[no test files]\nok  \tm/b\t0.002s [no tests to run]", False),
        ("test result: ok. 3 passed; 0 failed\ntest result: ok. 0 passed; 0 failed", True),
        ("test result: ok. 0 passed; 0 failed; 2 ignored", False),
        ("# tests 0\n# pass 0", False),
        ("\u2139 tests 2\n\u2139 pass 2", True),
        ("No tests found, exiting with code 0", False),
        ("Tests run: 4, Failures: 0, Errors: 0, Skipped: 1", True),
        ("Tests run: 4, Failures: 0, Errors: 0, Skipped: 4", False),
        ("make: Nothing to be done for 'test'.", False),
    ],
)
def test_the_output_says_whether_any_test_ran(output, ran):
    assert read_report(output).empty is not ran


@pytest.mark.parametrize("what", ["Module ts-jest in the transform option was not found.", "Preset ts-jest not found."])
def test_a_runner_that_could_not_start_has_not_failed(what):
    assert read_report(f"● Validation Error:\n\n  {what}\n").missing
