package io.tezoperator.settings;

/**
 * Layers a session's settings. Site files and Secrets are read here, so the operator never sees them.
 */
