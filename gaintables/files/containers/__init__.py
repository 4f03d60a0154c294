"""The byte layouts of containers, as far as the libraries misread or drop parts of them."""
