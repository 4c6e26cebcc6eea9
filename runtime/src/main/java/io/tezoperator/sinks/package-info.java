/**
 * Makes a DAG's sinks all old or all new. An attempt writes into a hidden work folder for each sink, and its
 * Publication puts them in place only once the whole DAG has succeeded. The work folder is also the journal from which
 * another master can finish or undo that:
 *
 * <ul>
 *   <li>`_before` lists what the sink held at the start. Without it, the attempt has ended or has been overtaken.
 *   <li>`_new` holds the new rows, and `_old` the old rows that have been moved out of their way.
 *   <li>`_ours` lists the files that are about to be installed. Undoing deletes nothing else.
 *   <li>`_publishing` keeps readers away from a sink that is changed file by file.
 *   <li>`_installed` says that every sink of the attempt is in place, so the old rows may go.
 * </ul>
 */
package io.tezoperator.sinks;
