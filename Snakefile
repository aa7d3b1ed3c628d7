import sys

# This checkout's own code, even where another copy of the package is installed.
sys.path.insert(0, f"{workflow.basedir}/workflow")


configfile: "config.yaml"


include: "workflow/rules/all.smk"


rule all:
    input:
        jobs.targets,
