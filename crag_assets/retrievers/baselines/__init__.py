"""The CRAG paper's four trained baselines. Only `config`, `examples` and `method` can be imported without PyTorch."""
