# grammar -> dataset -> train -> score -> tables -> figures
#
# `jobs` reads the config and makes the plan. The names of grammars, datasets and experiments hold a
# hash of all that determines them, so their files are up to date if they exist. Predictions, tables
# and figures have fixed names. Their rules take a `stale` input, which is newer than the outputs
# only if the config or the code has changed since these were made.
from snakemake.utils import min_version

min_version("9.27")

from horseshoe.stages.workflow.rules import Pipeline

jobs = Pipeline(workflow, config)


# Tells a job on a cluster's node which saved plan it belongs to.
envvars:
    "HORSESHOE_PLAN",


report: "../report/workflow.rst"


include: "data.smk"
include: "training.smk"
include: "results.smk"


# These only print and inform `horseshoe status`, so your own hooks may replace them.
onstart:
    jobs.on_start()


onsuccess:
    jobs.on_end(succeeded=True)


onerror:
    jobs.on_end(succeeded=False)
