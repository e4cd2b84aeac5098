\set ON_ERROR_STOP on
CREATE TEMPORARY TABLE results (result json);
-- JSON never holds these two bytes, so each line arrives unchanged, as one value.
\copy results FROM pstdin WITH (FORMAT csv, QUOTE e'\x01', DELIMITER e'\x02')
UPDATE reviews
SET sentiment = result->'output'->>'sentiment', topic = result->'output'->>'topic'
FROM results
WHERE reviews.id::text = result->>'key' AND result->>'status' = 'succeeded';
