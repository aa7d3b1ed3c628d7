# grammar -> dataset -> train -> score -> tables -> figures
#
# The names of grammars, datasets and experiments hold a hash of all that determines them. `jobs`
# works them out from the config, and its `inputs` fills in those that a job depends on.
from snakemake.utils import min_version

min_version("9.27")

from horseshoe.stages.workflow.rules import Pipeline

jobs = Pipeline(workflow, config)


report: "../report/workflow.rst"


include: "data.smk"
include: "training.smk"
include: "results.smk"
