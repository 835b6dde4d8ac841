"""OpenSees models in their own terms: their commands as data, and the matrices of one that is `live`."""
