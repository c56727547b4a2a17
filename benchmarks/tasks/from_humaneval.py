"""Prints a task file made from HumanEval (Chen et al. 2021, OpenAI, MIT licence).

    python benchmarks/tasks/from_humaneval.py HumanEval.jsonl.gz ID... > humaneval.jsonl

The input is data/HumanEval.jsonl.gz of github.com/openai/human-eval. Without numbers, every problem is taken.
"""

import argparse
import gzip
import json


def task(problem: dict[str, str]) -> dict[str, object]:
    name, verify = problem["entry_point"], "python3 test_solution.py"
    return {
        "id": problem["task_id"],
        "prompt": f"Implement {name} in solution.py so that `{verify}` passes.",
        "verify": verify,
        "files": {"solution.py": f"{problem['prompt'].strip()}\n    raise NotImplementedError\n"},
        "tests": {"test_solution.py": f"from solution import *\n{problem['test']}\ncheck({name})\n"},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("numbers", metavar="ID", nargs="*", help="the number after HumanEval/")
    options = parser.parse_args()
    with gzip.open(options.source, "rt") as lines:
        for problem in map(json.loads, lines):
            if not options.numbers or problem["task_id"].partition("/")[2] in options.numbers:
                print(json.dumps(task(problem)))
