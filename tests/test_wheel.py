import json
import os
import subprocess
import sys
import zipfile


def test_the_installed_command_trains_beside_a_users_own_packages(root, tmp_path, tiny):
    def call(*command, **keywords):
        return subprocess.check_output(command, text=True, **keywords)

    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, root)
    (wheel,) = tmp_path.glob("*.whl")
    tops = {name.split("/")[0].split("-")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert tops == {"wayfox"}
    site, home = tmp_path / "site", tmp_path / "home"
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)

    for name in ("envs", "conf", "solvers", "networks"):
        (home / name).mkdir(parents=True)
        (home / name / "__init__.py").write_text("raise SystemExit('the user has this name')")
    there = {"cwd": home, "env": os.environ | {"PYTHONPATH": f"{home}{os.pathsep}{site}"}}
    where = call(sys.executable, "-c", "import wayfox; print(*wayfox.__path__)", **there)
    assert where.strip() == str(site / "wayfox")
    assert "few_shot" in call(site / "bin/wayfox-sweep", "--help", **there)
    assert "levels" in call(site / "bin/wayfox-evaluate", "--help", **there)

    two = ["trainer.devices=2", "trainer.strategy=ddp"]
    assert call(site / "bin/wayfox-train", *tiny, *two, **there).count("Files are in") == 1
    (folder,) = (home / "runs").iterdir()  # The processes have chosen one.
    results = json.loads((folder / "results.json").read_text())
    assert [results[split]["levels"] for split in ("train", "val", "test")] == [8, 4, 7]

    refused = subprocess.run(
        [site / "bin/wayfox-train", f"out={folder}"], capture_output=True, **there
    )
    assert refused.returncode == 2
    assert refused.stderr.count(b"\n") == 1
