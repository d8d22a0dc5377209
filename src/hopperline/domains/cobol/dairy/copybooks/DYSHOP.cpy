      * FARM SHOP ACCOUNT.  AGE 1 IS THIS MONTH, 4 THE OLDEST.
       01  SHP-REC.
           05  SHP-MEMBER          PIC 9(6).
           05  SHP-LIMIT           PIC S9(5) COMP-3.
           05  SHP-BAL             PIC S9(7)V99 COMP-3.
           05  SHP-AGED            PIC S9(7)V99 COMP-3 OCCURS 4.
           05  SHP-YTD-SALES       PIC S9(7)V99 COMP-3.
           05  SHP-DISPUTED        PIC S9(5)V99 COMP-3.
           05  SHP-SETOFF-PCT      PIC 9(3).
           05  SHP-STOP            PIC X.
               88  SHP-OPEN        VALUE ' '.
               88  SHP-STOPPED     VALUE 'S'.
               88  SHP-LEGAL       VALUE 'L'.
           05  FILLER              PIC X(13).
