-- An app sent the message in a person's name. A long run of these is taken for a loop.
ALTER TABLE turns ADD COLUMN is_from_app boolean NOT NULL DEFAULT false;
