"""The CRAG paper's four trained baselines. Only `config` and `tables` can be imported without PyTorch."""
