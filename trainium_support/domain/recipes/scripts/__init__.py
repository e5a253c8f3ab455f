"""The parts of run.py, which ../starter.py joins. The app imports only `fingerprint`; the rest is text to it.

Every script has `frame`, `record`, `fingerprint` and one kind of model: `text` (with `dry_run`) or `encoder`.
An adapter's also has `adapter`.

Joining puts the docstrings together, then the imports, the constants and the functions. Imports from `domain` are only
for the linter, and are dropped. A function replaces an earlier part's function of the same name. Import torch and
Transformers inside functions, and keep two blank lines only between functions.

A kind of model gives the frame:
    REHEARSAL                        what `--cpu` proves, printed after a good one
    SKIPPED                          patterns of the repository's files that are not downloaded
    add_arguments(parser)            its own options; without `--ranks`, it runs on CORES
    loader()                         the Transformers class that loads it, for an adapter's merge
    run_model(folder, device, args)  runs in each rank, on "cpu" or "neuron" (import torch_neuronx first). It raises, or
        returns the words after "OK on 1 core: " and the dataset's `cpu_match`: "Y", "~ why", "N why" (the run then
        fails), "? why" (not checked), or None where there is nothing to compare, as when `simulated(device)`.
"""
