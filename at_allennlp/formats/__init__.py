"""Files to sentences and back, tag schemes and vector files. Needs neither torch nor AllenNLP."""
