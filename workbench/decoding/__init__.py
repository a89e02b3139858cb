"""From a model's emissions to words: language models, search, alignment and keywords."""
