"""Strong and weak rows of a field on a grid."""
