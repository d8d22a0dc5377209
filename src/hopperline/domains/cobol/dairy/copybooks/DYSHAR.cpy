      * SHARE REGISTER.  SHARES ARE ONE POUND EACH.
       01  SHR-REC.
           05  SHR-MEMBER          PIC 9(6).
           05  SHR-HELD            PIC S9(7) COMP-3.
           05  SHR-TARGET          PIC S9(7) COMP-3.
           05  SHR-RETAINED        PIC S9(7)V99 COMP-3.
           05  SHR-INT-DUE         PIC S9(5)V99 COMP-3.
           05  SHR-YEARS-OUT       PIC 9.
           05  SHR-OPTION          PIC X.
               88  SHR-TAKE-CASH   VALUE 'C'.
               88  SHR-REINVEST    VALUE 'R'.
           05  FILLER              PIC X(15).
