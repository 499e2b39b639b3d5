-- What came with a message: each file's id, name and type. Its bytes stay in Slack.
ALTER TABLE turns ADD COLUMN files json NOT NULL DEFAULT '[]';

-- By trigger, so that an older replica's purge erases the names too.
CREATE FUNCTION forget_files() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.files = '[]';
    RETURN NEW;
END $$;
CREATE TRIGGER files_go_with_the_text BEFORE UPDATE OF text ON turns
    FOR EACH ROW WHEN (NEW.text = '') EXECUTE FUNCTION forget_files();
