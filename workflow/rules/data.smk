rule grammar:
    """Checks a grammar, or generates a random one, and writes it out."""
    output:
        rules="results/grammars/{grammar}.scfg",
        check="results/grammars/{grammar}.txt",
    log:
        "results/logs/grammars/{grammar}.log",
    wildcard_constraints:
        grammar=r"[^/]+-[0-9a-f]+",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    shell:
        jobs.command("grammar {wildcards.grammar:q}")


rule dataset:
    """Draws or reads the rows. Its OOD or test splits lie beside these."""
    input:
        jobs.inputs("dataset", "results/grammars/{grammar}.scfg"),
    output:
        train="results/datasets/{dataset}/train.parquet",
        validation="results/datasets/{dataset}/validation.parquet",
        description="results/datasets/{dataset}/dataset.json",
    log:
        "results/logs/datasets/{dataset}.log",
    conda:
        "../../envs/cpu.yaml"
    resources:
        runtime=lambda wildcards, attempt: 30 * attempt,
        mem_mb=lambda wildcards, attempt: 4000 * attempt,
    shell:
        jobs.command("dataset {wildcards.dataset:q}")
