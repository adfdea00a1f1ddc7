"""Speed and memory of whole processes, beside EMC2 and HSSM. Run `python -m benchmarks -h`."""
