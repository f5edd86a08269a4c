// The API's answers, as far as the page reads them. Only the type checker loads this file.

/**
 * @typedef {{ cause: string, fix: string, code?: string }} Trouble
 *
 * @typedef {object} Operation
 * @property {string} kind
 * @property {string} state
 * @property {string | null} stage
 * @property {number} started
 * @property {number | null} ended
 * @property {Trouble | null} error
 *
 * @typedef {object} ClusterNode
 * @property {string} name
 * @property {string | null} host
 * @property {string | null} address
 * @property {number} gpus
 * @property {boolean} simulated
 * @property {string} state
 * @property {string} detail
 * @property {number | null} gpus_allocated
 * @property {number | null} gpu_percent
 * @property {{ check: string, detail: string, deep: boolean, time: number }[]} failed_checks
 *
 * @typedef {object} Cluster
 * @property {string} name
 * @property {string} target
 * @property {string} stack
 * @property {string} state
 * @property {string} stack_detail
 * @property {number} node_count
 * @property {ClusterNode[]} nodes
 * @property {{ total: number, free: number | null } | null} gpus
 * @property {boolean} busy
 * @property {number | null} seen
 * @property {Trouble | null} error
 * @property {Operation | null} operation
 *
 * @typedef {object} Job
 * @property {string} id
 * @property {string} name
 * @property {string} state
 * @property {number | null} exit_code
 * @property {string} detail
 * @property {string | null} user
 * @property {number | null} nodes
 * @property {number | null} gpus
 * @property {number | null} ended
 *
 * @typedef {{ jobs: Job[], seen: number, error: Trouble | null }} Jobs
 * @typedef {object} Finding
 * @property {string} cause
 * @property {"high" | "medium" | "low"} confidence
 * @property {string[]} details
 * @property {{ cause: string, check: string }[]} candidates
 * @property {string} fix
 * @property {string[]} nodes
 * @property {{ line: number, text: string }[]} evidence
 *
 * @typedef {object} Log
 * @property {Job} job
 * @property {string} text
 * @property {number} start
 * @property {number} offset
 * @property {boolean} complete
 * @property {Finding[]} findings
 * @property {Trouble | null} error
 *
 * @typedef {object} CheckResult
 * @property {string} check
 * @property {string[]} nodes
 * @property {string} verdict
 * @property {string} detail
 * @property {number | null} measured
 * @property {number | null} expected
 * @property {string | null} unit
 * @property {string | null} fix
 * @property {boolean} simulated
 *
 * @typedef {{ bytes: number, bus_bandwidth: number }} Point
 * @typedef {{ check: string, nodes: string[], points: Point[], simulated: boolean }} Series
 *
 * @typedef {object} Pair
 * @property {string} check
 * @property {string[]} nodes
 * @property {number} measured
 * @property {number} expected
 * @property {string} unit
 * @property {string} verdict
 * @property {boolean} simulated
 *
 *
 * @typedef {object} Report
 * @property {string} verdict
 * @property {string[]} [only]
 * @property {string[]} suspects
 * @property {CheckResult[]} results
 * @property {Series[]} series
 * @property {Pair[]} pairs
 *
 * @typedef {{ deep: boolean, time: number, report: Report }} Check
 * @typedef {{ checks: Check[], partial: Check[], operation: Operation | null }} Checks
 *
 * @typedef {{ held: number, used: number, idle: number, lost: number }} Held
 * @typedef {{ idle: number, lost: number }} Unheld
 * @typedef {Held & { start: number, end: number, unheld: Unheld }} Bucket
 *
 * @typedef {object} Usage
 * @property {number} asked
 * @property {number} since
 * @property {number} until
 * @property {(Held & { user: string })[]} users
 * @property {Held} total
 * @property {Unheld} unheld
 * @property {Bucket[]} history
 * @property {Trouble | null} error
 *
 * @typedef {object} HistoryEvent
 * @property {string} event
 * @property {string} [text]
 * @property {string} [node]
 * @property {string} [resource]
 * @property {string} [log]
 * @property {[string, number][]} [resources]
 *
 * @typedef {object} Scope What the parts of one cluster's view share.
 * @property {string} name
 * @property {string} path The cluster's place in the API.
 * @property {boolean} mayChange
 * @property {AbortSignal} signal Aborted when the user leaves the view.
 */

export {};
