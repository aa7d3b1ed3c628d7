# The plan for three studies at their published size, with nothing tuned. To run it:
#   snakemake --configfile workflow/presets/paper.yaml docs/replication/full-size/plan.yaml
studies: [acceptor, translation, brackets]
training: {device: cpu}

define:
  # The paper gives one run of each model, so its figure has no interval. We count a match if the
  # median of our runs is within 5 points of it. Our test sets have as many pairs at each length,
  # and the paper calls its long ones rare. So we also give each figure with the lengths weighted as
  # the grammar draws them. That was added while the acceptor trained, and decides no claim.
  acceptor:
    seeds: 1
    # `G_variant` may be the paper's grammar. It was to be run if `G` stayed near the count check,
    # and was added, with the same claims, once `G` had done so. To save time it has 8 epochs, the
    # next length down in the paper's sweep.
    conditions:
      - name: G-random_width-128_heads-16_layers-5_epochs-12
        pairs: {grammar: G, negatives: random}
        model: &model {width: 128, heads: 16, layers: 5}
        training: {epochs: 12}
      - name: G_variant-random_width-128_heads-16_layers-5_epochs-8
        pairs: {grammar: G_variant, negatives: random}
        model: *model
        training: {epochs: 8}
    evaluation: {validation_rows: 2000, ood_rows: 500} # for the curves; the final scores use every row
    grid: {}
    labels:
      G-random_width-128_heads-16_layers-5_epochs-12: G, 12 epochs
      G_variant-random_width-128_heads-16_layers-5_epochs-8: G_variant, 8 epochs
    highlight: ["*"]
    highlight_seeds: 1
    claims:
      - &accuracy
        claim: Test accuracy is within 5 points of the paper's
        paper: 95.4%
        measure: full_accuracy
        of: ["*"]
        each: true
        above: 0.904
      - {<<: *accuracy, claim: The acceptor beats the count check, paper: not asked, measure: over_count_check, above: 0}
      - &near
        <<: *accuracy
        claim: The acceptor tells near misses from positives at training lengths
        paper: not asked
        eval_set: near-miss-short
        above: 0.55
      - {<<: *near, claim: The acceptor tells near misses from positives at test lengths, eval_set: near-miss}

  translation:
    seeds: 1
    conditions: [{name: 1-layer, model: {layers: 1}}]
    # The paper's figures are from its 11th epoch. To save time we stop there, and not at the
    # preset's 20th. The learning rate of a step is the same either way.
    training: {epochs: 11}
    claims:
      - &valid
        claim: The share of valid translations is within 5 points of the paper's
        paper: 63.6%
        measure: valid
        eval_set: test
        above: 0.586
        below: 0.686
      - {<<: *valid, claim: BLEU is within 0.05 of the paper's, paper: "0.42", measure: bleu, above: 0.373, below: 0.473}
      - <<: *valid
        claim: The share of valid translations that are not the gold one is within 5 points of the paper's
        paper: 68.7%
        measure: valid_not_gold
        above: 0.637
        below: 0.737

  # Its claims are the built-in ones. We count a match for each of the nine published means that
  # lies within the 95% interval of ours.
  brackets:
    seeds: 6
    training: {seeds_per_job: 1}
