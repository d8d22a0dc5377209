      *> Instalment loan account. The rate is percent per year.
       01  LOAN-ACCOUNT.
           05  LN-ACCOUNT-NO       PIC X(10).
           05  LN-BALANCE          PIC S9(7)V99 COMP-3.
           05  LN-ANNUAL-RATE      PIC 99V999 COMP-3.
           05  LN-TERM-MONTHS      PIC 9(3).
           05  LN-INSTALMENT       PIC S9(7)V99 COMP-3.
           05  LN-DAYS-PAST-DUE    PIC 9(3).
           05  LN-COLLATERAL       PIC S9(7)V99 COMP-3.
           05  LN-STATUS           PIC X.
               88  LN-PERFORMING   VALUE 'P'.
               88  LN-NON-ACCRUAL  VALUE 'N'.
               88  LN-PAID-OFF     VALUE 'Z'.
