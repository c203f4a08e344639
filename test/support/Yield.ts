import { constants, setPriority } from "node:os"

// The unit tests need only CPU. The sandbox's tests run beside them, and have real leases and deadlines to meet.
setPriority(constants.priority.PRIORITY_BELOW_NORMAL)
