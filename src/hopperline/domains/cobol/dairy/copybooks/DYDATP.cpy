      * PARAMETERS OF THE DATE ROUTINE DYS900.
       01  DT-PARMS.
           05  DT-FUNC             PIC X.
               88  DT-CHECK        VALUE 'V'.
               88  DT-BETWEEN      VALUE 'B'.
               88  DT-WEEKDAY      VALUE 'W'.
               88  DT-ADD-MONTHS   VALUE 'M'.
           05  DT-DATE             PIC 9(8).
           05  DT-OTHER            PIC 9(8).
           05  DT-NUMBER           PIC S9(5) COMP-3.
           05  DT-RC               PIC 9.
               88  DT-OK           VALUE 0.
