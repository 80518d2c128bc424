"""The tables that hold rollouts. Rows of `rollouts` are never deleted, so their ids count from 1 without gaps."""

ROLLOUT_TABLES = """
CREATE TABLE rollout_steps (
    id INTEGER PRIMARY KEY, attempt INTEGER NOT NULL, validation INTEGER NOT NULL, step INTEGER NOT NULL,
    batches INTEGER NOT NULL DEFAULT 0, total INTEGER NOT NULL DEFAULT 0, action_tokens INTEGER DEFAULT 0,
    kept INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0,
    live INTEGER NOT NULL DEFAULT 0, waiting INTEGER NOT NULL DEFAULT 0,
    UNIQUE (attempt, validation, step)
);
CREATE INDEX waiting_rollout_steps ON rollout_steps (attempt) WHERE waiting;
CREATE TABLE rollout_batches (
    place INTEGER NOT NULL, origin TEXT, total INTEGER NOT NULL, action_tokens INTEGER, figures BLOB
);
CREATE INDEX rollout_batches_by_place ON rollout_batches (place, origin);
CREATE TABLE rollouts (
    id INTEGER PRIMARY KEY, place INTEGER NOT NULL, origin TEXT, chars INTEGER NOT NULL,
    track INTEGER NOT NULL, step INTEGER NOT NULL, reward REAL, advantage REAL, length REAL, model_version REAL,
    task_id INTEGER, data_source INTEGER, group_name INTEGER, prompt_id INTEGER, group_id INTEGER,
    prompt TEXT NOT NULL, response TEXT NOT NULL, messages BLOB, record BLOB NOT NULL, per_token BLOB
);
CREATE INDEX rollouts_by_group ON rollouts (place, group_id);
CREATE TABLE replaced_rollouts (id INTEGER PRIMARY KEY);
CREATE TABLE rollout_chunks (last INTEGER PRIMARY KEY, size INTEGER NOT NULL, gram_bits INTEGER NOT NULL);
CREATE TABLE rollout_columns (name TEXT NOT NULL, chunk INTEGER NOT NULL, cells BLOB NOT NULL);
CREATE UNIQUE INDEX rollout_columns_by_name ON rollout_columns (name, chunk);
CREATE TABLE rollout_grams (band INTEGER PRIMARY KEY, cells BLOB NOT NULL);
"""
