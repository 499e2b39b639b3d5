-- The text as a code and its values, rendered for each recipient when it is sent. NULL for plain text.
ALTER TABLE outbox ADD COLUMN message json;
