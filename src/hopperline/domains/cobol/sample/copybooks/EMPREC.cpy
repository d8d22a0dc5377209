      *> Employee master with the current week's time card.
       01  EMPLOYEE-RECORD.
           05  EMP-NUMBER          PIC 9(6).
           05  EMP-NAME            PIC X(24).
           05  EMP-PAY-BASIS       PIC X.
               88  EMP-HOURLY      VALUE 'H'.
               88  EMP-SALARIED    VALUE 'S'.
           05  EMP-SHIFT           PIC 9.
           05  EMP-HOURLY-RATE     PIC 9(3)V99.
           05  EMP-ANNUAL-SALARY   PIC 9(6)V99.
           05  EMP-SERVICE-YEARS   PIC 99.
           05  EMP-LEAVE-HOURS     PIC S9(3)V99.
           05  EMP-DAY-HOURS       PIC 99V9 OCCURS 7 TIMES.
