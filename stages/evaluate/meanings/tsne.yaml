files: {embedding.csv: embedding}
