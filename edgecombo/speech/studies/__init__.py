"""The thesis's speech studies, which `compare` runs. Making a model needs none of them."""
