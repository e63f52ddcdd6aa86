"""The stages of a study: what each must compute, and the tables it makes from the store."""
