from helpers import REPOSITORY_ROOT


def test_examples_lists_every_file_with_summary(run_command):
    lines = run_command("examples").stdout.splitlines()
    for path in filter(lambda path: path.is_file(), (REPOSITORY_ROOT / "examples").iterdir()):
        assert any(line.split()[0] == path.name and len(line.split()) > 3 for line in lines if line)


def test_example_copy_includes_world_and_never_overwrites(run_command, tmp_path):
    assert run_command("examples", "fired", "--to", "here").returncode == 0
    assert "loveswork" in run_command("explain", "here/fired.yaml").stdout
    assert run_command("examples", "fired", "--to", "here").returncode == 0
    (tmp_path / "here/boss-worker.world.yaml").write_text("mine")
    assert "exists already" in run_command("examples", "fired", "--to", "here").stderr
    assert (tmp_path / "here/boss-worker.world.yaml").read_text() == "mine"
    assert "Did you mean" in run_command("examples", "fierd.yaml").stderr
