-- Makes a table of the reviews, with two empty columns for Millrace's answers.
CREATE TABLE reviews (id text PRIMARY KEY, product text, text text, sentiment text, topic text);
\copy reviews (id, product, text) FROM 'reviews.csv' WITH (FORMAT csv, HEADER)
