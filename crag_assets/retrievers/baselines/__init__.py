"""The CRAG paper's four trained baselines. Only `config`, `examples` and `tables` can be imported without PyTorch."""
