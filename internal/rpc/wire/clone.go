package wire

// CloneRemedy tells an operator what to do about a second machine with a node's key.
const CloneRemedy = "to make it a node of its own, run on it: orch-minion join --master MASTER --id NEW-ID --token TOKEN"
