/* Every run-time parameter, once. The includer defines these macros:
 *   SELECTION(name, components, meaning): empty, a list of components, or ^ and a list to leave out
 *   STRING(name, default, meaning)
 *   BOOL(name, default, meaning)
 *   NUMBER(name, default, least, most, meaning)
 *   VERBOSITY(name, meaning): false by default; takes Open MPI's levels, by number or by name
 *   BOOL_OR_AUTO(name, default, meaning): the string "false", "true" or "auto" */
SELECTION(osc, "sm,pt2pt,ucx,ofi", "Components that may serve windows")
SELECTION(btl, "self,sm,tcp", "Transports that may carry messages")
SELECTION(pml, "ob1,ucx,ofi", "Messaging layer: ob1 uses the btl transports, ucx uses UCX, and ofi libfabric")
VERBOSITY(osc_base_verbose, "Say which component and routes each window gets, and why")
VERBOSITY(btl_base_verbose, "Say which transport reaches each peer, and why")
VERBOSITY(coll_base_verbose, "Say how each communicator's collectives run on the node, and why")
NUMBER(mpi_vcis, 8, 1, 16,
       "Under MPI_THREAD_MULTIPLE, the sets of locks and connections that communicators spread over")
STRING(btl_tcp_if_include, "", "Interfaces or subnets (eth0,10.0.0.0/8) that TCP may use")
STRING(btl_tcp_if_exclude, "", "Interfaces or subnets that TCP must not use")
STRING(btl_tcp_timeout, "10", "Seconds until a silent node counts as lost; 0 waits for ever")
STRING(ucx_disorder, "", "For tests: a seed by which UCX's operations are delayed and reordered")
BOOL(mpi_param_check, true, "Check the arguments of MPI calls")
BOOL(mpi_yield_when_idle, false, "Give up the core between polls, as ranks that outnumber the cores do")
BOOL(mpi_detect_hangs, true, "End a job in which every rank waits for ever, and say why")
BOOL(mpi_stack_traces, false, "Print a backtrace when mpirun asks for one (mpirun --get-stack-traces)")
BOOL(io_lenient, false, "Take file views whose displacements are negative, decrease or overlap")
BOOL(osc_lenient, false, "Let the one-sided mistakes pass that Open MPI does, with one warning for each kind")
BOOL(osc_check, false, "Report races, false assertions and what is left open (mpirun --check)")
STRING(osc_check_json, "", "Check, and write the findings to this file too (mpirun --check-json)")
STRING(osc_check_suppressions, "", "A file of findings that the checker leaves out (mpirun --suppressions)")
STRING(osc_check_write_suppressions, "", "Check, and write such a file (mpirun --write-suppressions)")
STRING(osc_profile, "", "Write a profile of the job to this file, as a page (mpirun --profile)")
STRING(osc_profile_json, "", "Write that profile to this file as JSON (mpirun --profile FILE.json)")
BOOL_OR_AUTO(osc_sm_xpmem, "false",
             "Let peers map the program's own memory by XPMEM: never, on any node, or on suitable ones")
BOOL_OR_AUTO(
    osc_sm_share_pages, "false",
    "Remap windows on the program's own memory, so that peers can map them: never, at once, or when busy")
NUMBER(osc_sm_delegate_above, 140, 0, 1000000,
       "Between fences, targets copy sparse rows themselves if our copy takes this percentage of a repeat's "
       "time")
STRING(osc_sm_move_seed, "", "For tests: a seed by which pages move at random moments, before they are busy")
STRING(
    plm_engine, "",
    "The prterun, orterun, mpiexec.hydra or srun that starts jobs of several hosts; if empty, one is found")
STRING(plm_rsh_agent, "", "What that engine runs in place of ssh")
