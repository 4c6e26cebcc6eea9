-- What is searched and summed. The rows are kept narrow, so that a scan of all of them is quick.
CREATE TABLE runs (
  id TEXT PRIMARY KEY,
  namespace TEXT NOT NULL,
  name TEXT NOT NULL,
  end_user TEXT NOT NULL,
  queue TEXT NOT NULL,
  session TEXT NOT NULL,
  phase TEXT NOT NULL,
  dag_id TEXT NOT NULL,
  application_id TEXT NOT NULL,
  query_id TEXT NOT NULL,
  work TEXT NOT NULL,
  schedule TEXT NOT NULL,
  -- In lower case.
  words TEXT NOT NULL,
  finish_millis BIGINT NOT NULL,
  core_millis BIGINT NOT NULL,
  gib_millis BIGINT NOT NULL,
  bytes BIGINT NOT NULL
);
CREATE INDEX runs_by_time ON runs (finish_millis);
CREATE INDEX runs_by_namespace ON runs (namespace, finish_millis, bytes);
CREATE INDEX runs_by_name ON runs (name);
CREATE INDEX runs_by_session ON runs (session, finish_millis);
CREATE INDEX runs_by_dag ON runs (dag_id);
CREATE INDEX runs_by_application ON runs (application_id);
CREATE INDEX runs_by_query ON runs (query_id);
CREATE INDEX runs_by_work ON runs (work, finish_millis);
CREATE INDEX runs_by_schedule ON runs (schedule, finish_millis);

CREATE TABLE records (
  id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
  summary TEXT NOT NULL,
  details BYTEA NOT NULL
);
