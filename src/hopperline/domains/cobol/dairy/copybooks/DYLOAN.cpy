      * ADVANCES AND LOANS.  KSDS, ONE RECORD FOR EACH TYPE.
       01  LN-REC.
           05  LN-KEY.
               10  LN-MEMBER       PIC 9(6).
               10  LN-TYPE         PIC X.
                   88  LN-ADVANCE  VALUE 'A'.
                   88  LN-FODDER   VALUE 'F'.
                   88  LN-TANK     VALUE 'T'.
           05  LN-PRINCIPAL        PIC S9(7)V99 COMP-3.
           05  LN-BAL              PIC S9(7)V99 COMP-3.
           05  LN-INSTAL           PIC S9(5)V99 COMP-3.
           05  LN-ARREARS          PIC S9(5)V99 COMP-3.
           05  LN-RATE             PIC 99V99.
           05  LN-TERM             PIC 99.
           05  LN-MISSED           PIC 99.
           05  LN-STATE            PIC X.
               88  LN-RUNNING      VALUE 'R'.
               88  LN-DEFAULT      VALUE 'D'.
               88  LN-CLEARED      VALUE 'C'.
           05  FILLER              PIC X(16).
