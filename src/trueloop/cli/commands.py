"""Every command: the module in this package that defines it, and its line in `trueloop --help`."""

SECTIONS = {
    "Meet a contract": {
        "demo": ("setup", "Watch a scripted agent's weak test be found out."),
        "init": ("setup", "Write a contract for this project."),
        "draft": ("draft", "Have an agent turn a requirement into tests and a contract."),
        "freeze": ("contracts", "Fix what done means, and record a baseline."),
        "check": ("contracts", "Judge the work tree against the contract."),
        "loop": ("loops", "Run an agent until the contract is met, or stop and say why."),
        "accept": ("loops", "Take a loop's work into your branch."),
        "reject": ("loops", "Send a loop's work back with a reason, or drop it."),
        "waive": ("contracts", "Overrule a doubt, on the record."),
        "hook": ("hooks", "Put the same gate inside an interactive agent."),
    },
    "Evaluate a system": {
        "eval": ("runs", "Score a system on a suite of cases."),
        "compare": ("runs", "Say whether one run is better than another."),
        "prefer": ("judging", "Have a model choose between two runs' outputs."),
        "calibrate": ("judging", "Measure a judge against people's labels, and correct its score."),
        "rescore": ("runs", "Apply new scorers to a run's stored outputs."),
        "export": ("runs", "Write a run as JUnit, Markdown, HTML, CSV, xlsx or an experiment folder."),
        "import": ("importing", "Convert a promptfoo config to a suite."),
    },
    "Improve a system": {
        "diagnose": ("improving", "Group a run's bad cases by cause."),
        "improve": ("improving", "Turn bad cases into gated patches."),
        "promote": ("improving", "Bring an improvement into your branch."),
        "rollback": ("improving", "Take a promoted improvement back."),
        "compare-traces": ("improving", "Compare production traces from before and after a release."),
        "add-cases": ("improving", "Add bad cases from production to a suite."),
    },
    "Verify content": {
        "content": ("content", "Check generated pages against their source."),
    },
    "Work as a team": {
        "serve": ("serving", "Start the server: pages, REST and MCP."),
        "keys": ("serving", "Create, list and revoke the server's keys."),
        "push": ("serving", "Send local loops and runs to a workspace."),
        "pull": ("serving", "Fetch a task's cases as a suite."),
        "versions": ("serving", "Report on a task's versions: scores, what changed, what is left."),
        "mcp": ("serving", "Offer check, eval, diagnose and content as MCP tools on stdio."),
    },
    "Look around": {
        "list": ("entries", "List loops, checks and runs, newest first."),
        "show": ("entries", "Show one of them."),
        "wait": ("entries", "Block until one of them ends, and exit as it did."),
        "doctor": ("setup", "Say what works on this machine."),
        "schema": ("schema", "Print the JSON Schema of a spec file, or of a command's --json."),
    },
    "Keep house": {
        "gc": ("upkeep", "Remove old work, and the files that only it needed."),
        "workspace": ("upkeep", "Export or import all of the work, as one file."),
        "completion": ("upkeep", "Print the script for a shell's completion."),
    },
}
