import numpy as np
import pytest
from scipy import sparse

from crag_assets.retrievers.ranker.evidence import add_evidence, shared_rows, values_at

DENSE = np.float32([[0, 2, 0, 1], [0, 0, 0, 0], [3, 0, 0, 0], [0, 2, 0, 1]])


@pytest.mark.parametrize("dense", [DENSE, 0 * DENSE])
@pytest.mark.parametrize("form", [np.copy, sparse.csr_array, lambda dense: shared_rows(np.copy, dense)])
def test_every_form_of_evidence_acts_as_the_dense_matrix(form, dense):
    columns = np.array([[3, 1], [0, 2], [2, 0], [1, 0]])
    assert (values_at(form(dense), columns) == np.take_along_axis(dense, columns, axis=1)).all()
    scores = add_evidence(np.ones_like(dense), {"kind": form(dense)}, {"kind": 0.5})
    assert (scores == 1 + dense / 2).all()
