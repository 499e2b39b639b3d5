-- A tool's calls are numbered, so that spot checks are spread evenly. The seed keeps people from knowing where they fall.
ALTER TABLE standings
    ADD calls_numbered bigint NOT NULL DEFAULT 0,
    ADD seed text NOT NULL DEFAULT random()::text;

-- What sampling made of a call. A graded call with no row here is in its tool's record, as all of an older release are.
CREATE TABLE draws (
    action bigint PRIMARY KEY,
    tool text NOT NULL,
    kind text NOT NULL CHECK (kind IN (
        'spot_check',  -- it ran unreviewed, and people were asked to grade it
        'left_out'  -- it was reviewed, but is not part of the sample
    ))
);
CREATE INDEX spot_checks ON draws (tool, action) WHERE kind = 'spot_check';
