import pytest

from tenon.app import load_features
from tenon.config.flags import Additions, CommandLine
from tenon.config.settings import Config, Settings
from tenon.core.errors import UsageError
from tenon.providers.settings import ModelSettings


def load(project, overrides=None, **options):
    config = Config.load(project.root, overrides or {}, **options)
    load_features(config)
    config.read(ModelSettings)
    return config


def test_flags_beat_the_environment_which_beats_the_project_which_beats_the_user(project, monkeypatch):
    project.config("max_steps = 1")
    project.write(".tenon/config.toml", "max_steps = 2")
    assert load(project).read(Settings).max_steps == 1
    assert load(project, trust_project=True).read(Settings).max_steps == 2
    monkeypatch.setenv("TENON_MAX_STEPS", "3")
    assert load(project, trust_project=True).read(Settings).max_steps == 3
    assert load(project, {"max_steps": "4"}, trust_project=True).read(Settings).max_steps == 4


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_reads_alike_however_it_was_saved(project, codec):
    project.config('\r\n\r\nverify = "make größe"\r\n'.encode(codec))
    assert load(project).read(Settings).verify == "make größe"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('model = "a"\n\n[permissions\n', "config.toml:3: not valid TOML"),
        ('\nmax_steps = "many"', "config.toml:2: max_steps: Expected `int`"),
        ('log_level = "loud"', "config.toml:1: log_level: .*use one of debug"),
        (
            '[models.a]\ncontext_window = 1000\n[models."b.1"]\n\ncontext_window = "big"',
            "config.toml:5: models.b.1.cont",
        ),
        ('\nverify = "größe"'.encode("latin-1"), "config.toml:2: not UTF-8"),
    ],
)
def test_an_error_names_its_line(project, content, said):
    project.config(content)
    with pytest.raises(UsageError, match=said):
        load(project)


def test_a_wrong_variable_is_named(project, monkeypatch):
    monkeypatch.setenv("TENON_MAX_STEPS", "0")
    with pytest.raises(UsageError, match="TENON_MAX_STEPS"):
        load(project)


def test_an_unknown_key_gets_a_suggestion(project):
    project.config('max_step = 3\n[models.a]\ncontext_windw = 5\nverify = "x"')
    first, second, third = load(project).warnings()
    assert "config.toml:1" in first and "Did you mean max_steps?" in first
    assert "config.toml:3" in second and "Did you mean context_window?" in second
    assert "above the first [table]" in third


def test_saving_keeps_comments_and_refuses_a_wrong_value(project):
    path = project.config("# mine\nmax_steps = 3  # low\n")
    config = load(project)
    config.save(["models", "a.b", "context_window"], 9000)
    config.save(["verify"], "make")
    with pytest.raises(UsageError):
        config.save(["max_steps"], "many")
    assert path.read_text().startswith("# mine\nmax_steps = 3  # low\n")
    again = load(project)
    assert again.read(Settings).verify == "make" and again.read(ModelSettings).models["a.b"].context_window == 9000


def test_a_misspelt_key_in_a_table_is_not_saved(project):
    with pytest.raises(UsageError, match=r"no setting models\.a\.context_windw\. Did you mean context_window"):
        load(project).save(["models", "a", "context_windw"], 9000)
    assert not (project.home / "config.toml").exists()


def test_a_misspelt_flag_is_refused_whatever_its_value():
    with pytest.raises(UsageError, match=r"unknown flag --verfy\. Did you mean --verify"):
        CommandLine(["run", "Fix it.", "--verfy=pytest -q"], Additions()).invocation()
    assert CommandLine(["run", "--verfy is a typo, a=b"], Additions()).invocation().args == ["--verfy is a typo, a=b"]
