      * COMMAREA OF ALL DY TRANSACTIONS.  100 BYTES.
       01  CA-AREA.
           05  CA-MEMBER           PIC 9(6).
           05  CA-TODAY            PIC 9(8).
           05  CA-LEVEL            PIC 9.
               88  CA-CLERK        VALUE 1 THRU 4.
               88  CA-SUPERVISOR   VALUE 5 THRU 9.
           05  CA-STEP             PIC X.
               88  CA-FIRST        VALUE ' '.
               88  CA-SHOWN        VALUE 'S'.
               88  CA-CONFIRM      VALUE 'C'.
           05  CA-EDIT             PIC X.
               88  CA-OK           VALUE 'Y'.
               88  CA-BAD          VALUE 'N'.
           05  CA-TRIES            PIC 9.
           05  CA-LAST-KEY         PIC X(15).
           05  CA-AMOUNT           PIC S9(7)V99 COMP-3.
           05  CA-MSG              PIC X(40).
           05  FILLER              PIC X(22).
