"""`dppfl member`."""

from dppfl.cli import party_options as options


def member(
    task_file: options.TaskFile,
    folder: options.Folder,
    connection: options.Connection = None,
    patience: options.Patience = 3600,
    as_json: options.AsJson = False,
) -> None:
    """Serve on a deployed task's recovery committee. Run it again to continue."""
    from dppfl.deployment.member import MemberRunner

    options.show_progress()
    last = 0
    with MemberRunner(task_file, folder, connection=connection, patience=patience) as runner:
        for last in runner.rounds():
            runner.play(last)
    fields = {"party": runner.name, "rounds": last}
    options.show(as_json, fields, f"{runner.name} served through round {last}")
