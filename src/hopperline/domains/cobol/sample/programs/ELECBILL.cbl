000010 IDENTIFICATION DIVISION.                                         ELECBILL
000020 PROGRAM-ID. ELECBILL.                                            ELECBILL
000030* QUARTERLY ELECTRICITY CHARGES ON A RISING BLOCK TARIFF.         ELECBILL
000040 ENVIRONMENT DIVISION.                                            ELECBILL
000050 INPUT-OUTPUT SECTION.                                            ELECBILL
000060 FILE-CONTROL.                                                    ELECBILL
000070     SELECT READINGS ASSIGN TO READS                              ELECBILL
000080         ORGANIZATION IS SEQUENTIAL                               ELECBILL
000090         FILE STATUS IS EB-FILE-STAT.                             ELECBILL
000100 DATA DIVISION.                                                   ELECBILL
000110 FILE SECTION.                                                    ELECBILL
000120 FD  READINGS.                                                    ELECBILL
000130     COPY METERREC.                                               ELECBILL
000140 WORKING-STORAGE SECTION.                                         ELECBILL
000150 01  EB-FILE-STAT        PIC XX.                                  ELECBILL
000160     88  EB-GOOD-READ    VALUE '00'.                              ELECBILL
000170 01  EB-KWH              PIC S9(6) COMP-3.                        ELECBILL
000180 01  EB-CHARGE           PIC S9(6)V99 COMP-3.                     ELECBILL
000190 01  EB-TAX              PIC S9(5)V99 COMP-3.                     ELECBILL
000200 01  EB-DUE-EDIT         PIC ***,**9.99.                          ELECBILL
000210 01  EB-NOTICE           PIC X(70) VALUE 'THIS BILL IS AN ESTIMATEELECBILL
000220-    '. PLEASE SEND US YOUR OWN METER READING.'.                  ELECBILL
000230 PROCEDURE DIVISION.                                              ELECBILL
000240 P010-BILLING-RUN.                                                ELECBILL
000250     OPEN INPUT READINGS.                                         ELECBILL
000260     READ READINGS.                                               ELECBILL
000270     PERFORM UNTIL NOT EB-GOOD-READ                               ELECBILL
000280         PERFORM P020-UNITS-USED THRU P060-PRINT-BILL             ELECBILL
000290         READ READINGS                                            ELECBILL
000300     END-PERFORM.                                                 ELECBILL
000310     IF EB-FILE-STAT NOT = '10' MOVE 16 TO RETURN-CODE.           ELECBILL
000320     CLOSE READINGS.                                              ELECBILL
000330     STOP RUN.                                                    ELECBILL
000340* ESTIMATE USAGE, OR TAKE IT FROM A DIAL THAT MAY HAVE WRAPPED.   ELECBILL
000350 P020-UNITS-USED.                                                 ELECBILL
000360     IF MTR-ESTIMATED                                             ELECBILL
000370         COMPUTE EB-KWH ROUNDED = MTR-DAILY-AVERAGE * MTR-DAYS    ELECBILL
000380     ELSE                                                         ELECBILL
000390         COMPUTE EB-KWH = MTR-CURRENT - MTR-PREVIOUS              ELECBILL
000400         IF EB-KWH < 0                                            ELECBILL
000410             ADD 100000 TO EB-KWH.                                ELECBILL
000420* PRICE THE UNITS IN BLOCKS ENDING AT 300 AND 1000 KWH.           ELECBILL
000430 P030-ENERGY-CHARGE.                                              ELECBILL
000440     EVALUATE EB-KWH                                              ELECBILL
000450       WHEN 0 THRU 300                                            ELECBILL
000460         COMPUTE EB-CHARGE ROUNDED = EB-KWH * .112                ELECBILL
000470       WHEN 301 THRU 1000                                         ELECBILL
000480         COMPUTE EB-CHARGE ROUNDED = 33.6 + (EB-KWH - 300) * .148 ELECBILL
000490       WHEN OTHER                                                 ELECBILL
000500         COMPUTE EB-CHARGE ROUNDED = 137.2 + (EB-KWH - 1000) * .19ELECBILL
000510     END-EVALUATE.                                                ELECBILL
000520* ADD THE DAILY CHARGE, WHICH LOW INCOME HOMES DO NOT PAY.        ELECBILL
000530 P040-STANDING-CHARGE.                                            ELECBILL
000540     IF MTR-BUSINESS                                              ELECBILL
000550         COMPUTE EB-CHARGE = EB-CHARGE + MTR-DAYS * .85           ELECBILL
000560     ELSE IF NOT MTR-LOW-INCOME                                   ELECBILL
000570         COMPUTE EB-CHARGE = EB-CHARGE + MTR-DAYS * .32.          ELECBILL
000580* BUSINESSES USING OVER 33 KWH A DAY PAY THE FULL TAX RATE.       ELECBILL
000590 P050-SUPPLY-TAX.                                                 ELECBILL
000600     IF MTR-BUSINESS AND EB-KWH > MTR-DAYS * 33                   ELECBILL
000610         MULTIPLY EB-CHARGE BY .20 GIVING EB-TAX ROUNDED          ELECBILL
000620     ELSE                                                         ELECBILL
000630         MULTIPLY EB-CHARGE BY .05 GIVING EB-TAX ROUNDED.         ELECBILL
000640 P060-PRINT-BILL.                                                 ELECBILL
000650     ADD EB-CHARGE EB-TAX GIVING EB-DUE-EDIT.                     ELECBILL
000660     DISPLAY 'METER ' MTR-SERIAL ' AMOUNT DUE ' EB-DUE-EDIT.      ELECBILL
000670     IF MTR-ESTIMATED                                             ELECBILL
000680         DISPLAY EB-NOTICE.                                       ELECBILL
