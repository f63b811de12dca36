"""Bash `nl2bash`: a train split made from the raw NL2Bash corpus, with a file system for each task."""

from intercode_hf.builders.recipe import Recipe, Splits, Workshop


def collect(workshop: Workshop) -> Splits:
    # Imported here, because every use of the Bash dataset imports this module.
    from intercode_hf.builders.bash.nl2bash.auditing import passing_rows
    from intercode_hf.builders.bash.nl2bash.corpus import read_corpus
    from intercode_hf.builders.bash.nl2bash.drafting import draft_rows

    return {"train": passing_rows(RECIPE, draft_rows(read_corpus(workshop.source), workshop), workshop)}


RECIPE = Recipe(
    environment="bash",
    collect=collect,
    description="Tasks to train on, made from NL2Bash, with no test task among them",
    license="mit",
    credit="NL2Bash (Lin et al. 2018), under the MIT licence. The file systems are generated.",
    audits_itself=True,
)
