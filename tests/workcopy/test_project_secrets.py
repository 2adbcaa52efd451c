"""Where a project's secrets are looked for. Every one here is made up."""

from trueloop.workcopy.git import ProjectSecrets


def test_secrets_are_found_in_submodules_nested_repositories_and_ignored_folders(project):
    project.commit({"../lib/.gitignore": ".env"}, cwd="../lib").commit({".gitignore": "private/"})
    project.git("submodule", "add", "-q", "../lib", "lib")
    project.commit().commit({"nested/a.txt": ""}, cwd="nested")
    keys = {f"{folder}/.env": f"made-up-{folder}" for folder in ("lib", "nested", "private")}
    project.write({path: f"API_KEY={key}" for path, key in keys.items()})
    assert set(keys.values()) <= set(ProjectSecrets(project.dir).all)
