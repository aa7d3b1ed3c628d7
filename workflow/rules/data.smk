# Snakemake applies its triggers for changed code only to a job all of whose outputs it has records
# of. It has none of `built` for what was made elsewhere, so those results are left as they are.


rule grammar:
    """Checks a grammar, or generates a random one, and writes it out."""
    output:
        rules="results/grammars/{grammar}.scfg",
        check="results/grammars/{grammar}.txt",
        built=touch("results/.plan/checked/{grammar}"),
    log:
        "results/logs/grammars/{grammar}.log",
    wildcard_constraints:
        grammar=r"[^/]+-[0-9a-f]+",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        horseshoe=jobs.launcher,
    shell:
        "{params.horseshoe} grammar {wildcards.grammar:q} --log {log:q}"


rule dataset:
    """Draws or reads the rows. The OOD or test splits lie beside the declared ones."""
    input:
        jobs.grammars_of_dataset,
    output:
        train="results/datasets/{dataset}/train.parquet",
        validation="results/datasets/{dataset}/validation.parquet",
        description="results/datasets/{dataset}/dataset.json",
        built=touch("results/.plan/built/{dataset}"),
    log:
        "results/logs/datasets/{dataset}.log",
    conda:
        "../../envs/cpu.yaml"
    resources:
        **jobs.requests.at_site(
            "dataset",
            runtime=lambda wildcards, attempt: 30 * attempt,
            mem_mb=lambda wildcards, attempt: 4000 * attempt,
        ),
    params:
        horseshoe=jobs.launcher,
    shell:
        "{params.horseshoe} dataset {wildcards.dataset:q} --log {log:q}"
